"""What an import found, for people and for programs."""

from dataclasses import dataclass
from typing import Any

from cropline_models.importing.advice import as_command
from cropline_models.importing.trials import Trial
from cropline_models.info import ModelInfo


@dataclass(frozen=True)
class Imported:
    info: ModelInfo
    chosen: Trial
    others: list[Trial]
    """The most promising other settings, with the best first."""
    warnings: list[str]

    def rows(self) -> dict[str, str]:
        chosen = self.chosen
        rivals = [
            f"; the best other try, {as_command(rival.changes(chosen))}, gets {rival.accuracy:.1%}"
            for rival in self.others[:1]
        ]
        rows = {
            "Source": self.info.backbone,
            "Settings": as_command(chosen.settings.as_options()),
            "Check": f"{chosen.accuracy:.1%} of {len(chosen.right)} pictures right"
            + "".join(rivals),
        }
        return rows | ({"Warning": " ".join(self.warnings)} if self.warnings else {})

    def fields(self) -> dict[str, Any]:
        return {
            "settings": self.chosen.settings.as_options(),
            "check_accuracy": self.chosen.accuracy,
            "tried": [
                {"changes": trial.changes(self.chosen), "accuracy": trial.accuracy}
                for trial in self.others
            ],
            "warnings": self.warnings,
        }
