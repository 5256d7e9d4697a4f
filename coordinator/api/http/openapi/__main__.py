"""Prints the document, for `make openapi`."""

import sys

from coordinator.api.http.openapi.document import document_json

sys.stdout.buffer.write(document_json())
