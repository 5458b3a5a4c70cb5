"""What the interop tests stand on: rota, its counterparts and the servers around them."""

from typing import Any

Json = dict[str, Any]
