"""Times Pillow, torchvision and torch for the image suite, with the requests and answers of kernel_peer.py."""

import numpy as np
import torch
from kernel_peer import main
from PIL import Image
from torchvision import transforms


def pillow_ways(job):
    """The source is already a Pillow image, and the result stays one."""
    image = Image.fromarray(np.fromfile(job["file"], np.uint8).reshape(job["shape"]))
    size, resample = job["size"][::-1], Image.Resampling[job["filter"].upper()]
    return [lambda: image.resize(size, resample)], image.resize(size, resample).tobytes()


def torchvision_ways(job):
    image = Image.fromarray(np.fromfile(job["file"], np.uint8).reshape(job["shape"]))
    normalize = transforms.Normalize(job["mean"], job["std"], inplace=True)
    steps = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor(), normalize])
    return [lambda: steps(image)], steps(image).numpy()


def torch_uint8_ways(job):
    """Its bytes are not Pillow's."""
    pixels = torch.from_numpy(np.fromfile(job["file"], np.uint8).reshape(1, *job["shape"])).permute(0, 3, 1, 2)
    return [lambda: torch.nn.functional.interpolate(pixels, job["size"], mode=job["filter"], antialias=True)], b""


main({"Pillow": pillow_ways, "torchvision": torchvision_ways, "torch uint8": torch_uint8_ways})
