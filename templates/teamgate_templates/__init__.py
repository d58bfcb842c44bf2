"""Every prompt, the report, the starter plans and the demo project."""

from pathlib import Path

FOLDER = Path(__file__).parent
