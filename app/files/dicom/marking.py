"""How deglare's own instances are recognised. Imports no DICOM library."""

MANUFACTURER = "deglare"


def is_own_output(manufacturer: str | None) -> bool:
    """Tell from its Manufacturer (0008,0070) whether deglare wrote an instance."""
    return (manufacturer or "").strip() == MANUFACTURER
