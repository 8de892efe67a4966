import { connect } from './tensorwire.js';

const video = document.querySelector('video');
const output = document.querySelector('pre');
const client = connect(new Worker(new URL('video-worker.js', import.meta.url), { type: 'module' }));

/** An orange picture with a moving bar, to play until a file is chosen. */
function testPattern() {
  const context = Object.assign(document.createElement('canvas'), { width: 640, height: 360 }).getContext('2d');
  setInterval(() => {
    context.fillStyle = 'rgb(255 102 0)';
    context.fillRect(0, 0, 640, 360);
    context.fillStyle = 'white';
    context.fillRect((performance.now() / 5) % 640, 0, 40, 40);
  }, 40);
  return context.canvas.captureStream();
}

video.srcObject = testPattern();
video.addEventListener('error', () => {
  output.textContent = 'This browser cannot play that file.';
});
document.querySelector('input').addEventListener('change', ({ target }) => {
  if (target.files.length === 0) return;
  video.srcObject = null;
  video.src = URL.createObjectURL(target.files[0]);
});

/** The next frame that the video shows. Chromium may announce the first one before it can be taken. */
async function nextFrame() {
  await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
  try {
    return new VideoFrame(video);
  } catch (error) {
    if (error.name === 'InvalidStateError') return nextFrame();
    throw error;
  }
}

// Frames that come while the worker is busy are passed over.
for (let count = 1; ; count++) {
  const reply = await client.request({}, { transfer: [await nextFrame()] });
  const { dtype, shape, data } = reply.tensor('pixels');
  const centre = [0, 1, 2].map((colour) => data[(colour * 320 + 160) * 320 + 160].toFixed(1));
  output.textContent = `frame ${count}: ${dtype}[${shape}], ${reply.meta.top} rows of padding, centre ${centre.join(' ')}`;
  reply.release();
}
