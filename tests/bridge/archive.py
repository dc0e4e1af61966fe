"""A real Orthanc, with the configuration that the compose profile ships."""

import json
import os
import shutil
import subprocess
from collections import Counter
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from pydicom import dcmread

from tests.files.samples import dicom_bytes
from tests.service.servers import free_port, wait_until

CONFIGURATION = Path(__file__).parents[2] / "deploy/orthanc/orthanc.json"
USER, PASSWORD = "deglare", "orthanc-secret-3141"
OUTPUTS = ("filled", "diffuse", "repaired")


def program(name, package):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return found or pytest.skip(f"needs {name}, from Debian's package {package}")


def once_each(sources, outputs=OUTPUTS):
    """What `Archive.derived` must give when these data sets are done."""
    return {(source.SOPInstanceUID, output): 1 for source in sources for output in outputs}


class Archive:
    def __init__(self, folder):
        self.program = program("Orthanc", "orthanc")
        self.folder, self.database = folder, folder / "database"
        self.http_port, self.dicom_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(
            base_url=self.url,
            auth=(USER, PASSWORD),
            headers={"Connection": "close"},
            trust_env=False,
            timeout=60,
        )
        self.process = None

    def start(self, **settings):
        # Orthanc cannot listen on loopback alone, so it is told to turn other hosts away.
        configuration = json.loads(CONFIGURATION.read_text()) | {
            "StorageDirectory": str(self.database),
            "IndexDirectory": str(self.database),
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
            "DicomServerEnabled": False,
            "DicomPort": self.dicom_port,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomModalities": {"scope": ["STORESCU", "127.0.0.1", 104]},
            "SyncStorageArea": False,
        }
        path = self.folder / "orthanc.json"
        path.write_text(json.dumps(configuration | settings))
        self.process = subprocess.Popen(
            [self.program, f"--logfile={self.folder / 'orthanc.log'}", path],
            env=os.environ | {"DEGLARE_ORTHANC_PASSWORD": PASSWORD},
        )
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def add(self, *datasets):
        """Upload data sets, and return Orthanc's identifiers for them."""
        replies = [self.http.post("/instances", content=dicom_bytes(one)) for one in datasets]
        return [reply.raise_for_status().json()["ID"] for reply in replies]

    def send(self, datasets):
        """Send data sets as a modality does."""
        paths = [self.folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
        for path, dataset in zip(paths, datasets, strict=True):
            path.write_bytes(dicom_bytes(dataset))
        command = [program("storescu", "dcmtk"), "-xy", "-aec", "DEGLARE", "127.0.0.1"]
        subprocess.run([*command, str(self.dicom_port), *paths], check=True, timeout=120)

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def delete(self, path):
        self.http.delete(path).raise_for_status()

    def files(self):
        return {
            instance: self.http.get(f"/instances/{instance}/file").raise_for_status().content
            for instance in self.get("/instances")
        }

    def own_instances(self):
        datasets = {instance: dcmread(BytesIO(file)) for instance, file in self.files().items()}
        return {key: one for key, one in datasets.items() if one.get("Manufacturer") == "deglare"}

    def derived(self):
        """How many instances there are of each source and output."""
        return Counter(
            (one.SourceImageSequence[0].ReferencedSOPInstanceUID, one.ProtocolName.split()[-1])
            for one in self.own_instances().values()
        )

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "orthanc.log").read_text()
        try:
            return self.http.get("/system").is_success
        except httpx.TransportError:
            return False
