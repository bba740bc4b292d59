import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_a_clean_install_works_in_an_empty_folder():
    done = subprocess.run([CHECKOUT / "scripts/check_wheel.sh"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
