"""Prepares images with Pillow and torchvision. It reads a JSON list of cases, and prints the SHA-256 of each result."""

import base64
import hashlib
import json
import sys

import numpy as np
from PIL import Image
from torchvision import transforms


def resize(image, case):
    return np.asarray(image.resize(case["size"][::-1], Image.Resampling[case["filter"].upper()]))


def normalized(image, case):
    return transforms.Normalize(case["mean"], case["std"])(transforms.ToTensor()(image.convert("RGB"))).numpy()


def imagenet(image, case):
    return normalized(transforms.CenterCrop(224)(transforms.Resize(case["shorter"])(image)), case)


def clip(image, case):
    """Hugging Face's steps for CLIP, which round the crop's offset down."""
    image = transforms.Resize(224, transforms.InterpolationMode.BICUBIC)(image)
    left, top = ((side - 224) // 2 for side in image.size)
    return normalized(image.crop((left, top, left + 224, top + 224)), case)


def digest(case):
    pixels = np.frombuffer(base64.b64decode(case["data"]), np.uint8).reshape(case["shape"])
    image = Image.fromarray(pixels[..., 0] if case["shape"][2:] == [1] else pixels)
    result = {"resize": resize, "imagenet": imagenet, "clip": clip}[case["steps"]](image, case)
    return hashlib.sha256(np.ascontiguousarray(result)).hexdigest()


json.dump([digest(case) for case in json.load(sys.stdin)], sys.stdout)
