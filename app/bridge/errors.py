"""What can go wrong in the bridge. No message may quote a DICOM attribute or a credential."""

from deglare.gpu.errors import DeglareError


class StateError(DeglareError):
    """The state file cannot be used."""


class PassingError(DeglareError):
    """Orthanc or the service failed in a way that time, or an operator, may mend."""


class LastingError(DeglareError):
    """An instance was refused, and sending it again would change nothing."""


class GoneError(DeglareError):
    """Orthanc no longer has the instance or series."""
