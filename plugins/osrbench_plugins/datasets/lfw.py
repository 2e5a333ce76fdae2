"""Faces from Labeled Faces in the Wild, as far unknowns."""

import hashlib
from collections.abc import Iterator

import osrbench

ARCHIVE = osrbench.Download(
    "lfw.tgz",
    ("https://ndownloader.figshare.com/files/5976018",),
    180566744,
    "sha256:055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
)
LAST_PERSON = "199910b4555a6a8c52b4ef541c7dc3be8876666504cf2027ecb09b8f54984658"
"""The 530th smallest SHA-256 of a name. A fixed bound stops a partial copy from adding others."""


class Lfw(osrbench.Dataset):
    """530 faces of 530 people, for use with --far."""

    citation = "Huang, Ramesh, Berg and Learned-Miller, UMass technical report 07-49 (2007)"
    licence = "none stated; photographs of named people, so do not share or show them"
    folder = "lfw"
    markers = ("lfw.tgz", "George_W_Bush")
    sources = ((ARCHIVE,),)
    size = 530

    def selects(self, person: str, number: str) -> bool:
        return number == "0001" and hashlib.sha256(person.encode()).hexdigest() <= LAST_PERSON

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        for stem in sorted({path.stem for path in files.images}):
            person, _, number = stem.rpartition("_")
            if self.selects(person, number):
                yield osrbench.Sample(stem, "face", files.image(stem))


class LfwPaper(Lfw):
    """The paper's 530 faces, all of one person, for use with --far."""

    def selects(self, person: str, number: str) -> bool:
        return person == "George_W_Bush"
