"""The lab provider under another name, which is the first argument."""

import json
import sys

from lab_provider.schema import SCHEMA
from lab_provider.server import serve

SCHEMA.update(json.loads(json.dumps(SCHEMA).replace('"lab', f'"{sys.argv[1]}')))
serve()
