'use client';
import { useEffect, useState } from 'react';
import { contiguous, encodeBytes, tensor } from 'tensorwire';
import { openTensors } from 'tensorwire/files';
import { resize } from 'tensorwire/image';

export default function Page() {
  const [text, setText] = useState('waiting');
  useEffect(() => {
    const pixel = contiguous(resize(tensor(Uint8Array.of(10, 30), [1, 2]), [1, 1]));
    openTensors(encodeBytes({ pixel }))
      .then((file) => file.read('pixel'))
      .then(({ data }) => setText(`got ${data}`));
  }, []);
  return <p>{text}</p>;
}
