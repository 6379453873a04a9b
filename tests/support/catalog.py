from triage.agent.prompt import BUILT_IN_CATALOG
from triage.core.gate import load_catalog

CATALOG = load_catalog(BUILT_IN_CATALOG)
