"""Files that are downloaded on first use, checked by SHA-256 and kept in the cache."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from red_bench.errors import UserError
from red_bench.paths import cache_dir

MIRROR = "RED_BENCH_MIRROR"
TIMEOUT = 15.0  # seconds of silence from the server


def _is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def fetch(url: str, sha256: str) -> Path:
    """The cached copy of the file. RED_BENCH_MIRROR, a folder or address, replaces the host."""
    import pooch

    path, mirror = urlsplit(url).path.lstrip("/"), os.environ.get(MIRROR)
    if not mirror:
        source = url
    elif _is_address(mirror):
        source = f"{mirror.rstrip('/')}/{path}"
    else:
        source = str(Path(mirror, path).expanduser())
    advice = (
        f"To supply the file yourself, save {url} as FOLDER/{path} and set {MIRROR}=FOLDER. "
        "datasets/real_files.csv lists all files."
    )

    def download(source: str, target: str, _: object) -> None:
        import requests

        try:
            if _is_address(source):
                pooch.HTTPDownloader(timeout=TIMEOUT)(source, target, None)
            else:
                shutil.copyfile(source, target)
        except (requests.ConnectionError, requests.Timeout) as error:
            raise UserError(
                f"cannot download {source}: no network, or the server does not answer. {advice}"
            ) from error
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UserError(f"cannot get {source}: {reason}. {advice}") from error

    pooch.get_logger().setLevel("WARNING")
    folder, name = cache_dir("data"), f"{sha256[:16]}-{Path(path).name}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(pooch.retrieve(source, f"sha256:{sha256}", name, folder, downloader=download))
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{source} does not have the expected SHA-256. {advice}") from error
    except OSError as error:
        raise UserError(
            f"cannot write to the cache {folder}: {error.strerror}; set RED_BENCH_CACHE to move it"
        ) from error
