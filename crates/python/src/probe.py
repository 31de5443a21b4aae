"""Prints what an interpreter has, as JSON, without the seconds that importing PyTorch takes."""

import importlib.metadata
import importlib.util
import json
import os
import runpy
import site
import sys
import sysconfig

torch = importlib.util.find_spec("torch")
torch_folder = os.path.dirname(torch.origin) if torch and torch.origin else None
build = runpy.run_path(os.path.join(torch_folder, "version.py")) if torch_folder else {}
triton = next(iter(importlib.metadata.distributions(name="triton")), None)
versions = {
    "python": "{}.{}".format(*sys.version_info),
    "torch": build.get("__version__"),
    "accelerator": next((kind for kind in ("cuda", "hip", "xpu") if build.get(kind)), None),
    "triton": triton and triton.version,
}
libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
facts = {
    "versions": versions,
    "torch_folder": torch_folder,
    "libraries": libraries,
    "prefixes": [sys.prefix, sys.base_prefix],
}
print(json.dumps(facts))
