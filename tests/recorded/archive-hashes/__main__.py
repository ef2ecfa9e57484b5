import io
import tarfile
import zipfile

import pulumi
from lab import Thing

with zipfile.ZipFile("inner.zip", "w") as bundle:
    bundle.writestr(zipfile.ZipInfo("folder/"), "")
    bundle.writestr(zipfile.ZipInfo("folder/b.txt"), "b")
with tarfile.open("inner.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
    member = tarfile.TarInfo("./c.txt")
    member.size = 1
    tar.addfile(member, io.BytesIO(b"c"))

names = {
    "split": "d" * 80 + "/" + "f" * 80,
    "long": "f" * 120,
    "deep": "/".join(["folder"] * 50),
    "accent": "dossier/café.txt",
}
for label, name in names.items():
    Thing(label, value=pulumi.AssetArchive({name: pulumi.StringAsset("x")}))
nested = {
    "zip": pulumi.FileArchive("inner.zip"),
    "tar": pulumi.FileArchive("inner.tar"),
    ".": pulumi.FileArchive("site"),
    "more": pulumi.AssetArchive({"text": pulumi.StringAsset("text")}),
}
Thing("nested", value=pulumi.AssetArchive(nested))
Thing("tar", value=pulumi.FileArchive("inner.tar"))
