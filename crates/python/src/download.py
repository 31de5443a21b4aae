"""Downloads each URL into a folder: FOLDER URL...

Python does it, so that the user's own proxy and certificates apply, as they do for pip.
"""

import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ATTEMPTS = 3


def download(url: str) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            urllib.request.urlretrieve(url, Path(sys.argv[1], url.rsplit("/", 1)[1]))
            return
        except OSError as error:
            if attempt == ATTEMPTS:
                sys.exit(f"{url}: {error}")


socket.setdefaulttimeout(60)
with ThreadPoolExecutor(max_workers=4) as pool:
    list(pool.map(download, sys.argv[2:]))
