"""What the skin-lesion datasets share."""

from pathlib import PureWindowsPath

import osrbench


class SkinDataset(osrbench.Dataset):
    """A table of diagnoses, with images found by name."""

    notice = "This is research software, and its answers are no diagnosis."

    def sample(
        self,
        files: osrbench.Files,
        row: osrbench.Row,
        name: str,
        label: str,
        group: str,
        /,
        **more: str,
    ) -> osrbench.Sample:
        spelled = [known for known in self.class_names if known.lower() == label.lower()]
        if not spelled:
            raise osrbench.OsrbenchError(
                f"{row.where}: {label!r} is not one of its classes. "
                f"{osrbench.suggest(label, self.class_names)}"
            )
        stem = PureWindowsPath(name).stem
        return osrbench.Sample(stem, spelled[0], files.image(stem), group, attributes=row | more)
