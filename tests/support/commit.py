"""What seeds the samples that CI runs. Each commit draws its own, so that a failure can be run again."""

import random
import subprocess
from pathlib import Path

COMMIT = subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, capture_output=True).stdout
TURN = random.Random(COMMIT).randrange(3)  # which third of the sampled tests CI runs
