"""The dashboard. Start it with `streamlit run dashboard/app.py` or `kgreason dashboard`."""

import sys
from pathlib import Path

# In a checkout, use the package beside this folder, whether or not it is installed.
if ((root := Path(__file__).resolve().parent.parent) / "kgreason").is_dir() and str(root) not in sys.path:
    sys.path.insert(0, str(root))

from components.shell import run

run()
