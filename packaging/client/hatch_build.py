"""Fills in the client's metadata from the main project's, so that the two cannot differ."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class MainProjectMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        main = tomllib.loads(Path(self.root, "../../pyproject.toml").read_text("utf-8"))["project"]
        requirements = {Requirement(line).name: line for line in main["dependencies"]}
        metadata["version"] = main["version"]
        metadata["requires-python"] = main["requires-python"]
        metadata["dependencies"] = [requirements[name] for name in self.config["dependencies"]]
