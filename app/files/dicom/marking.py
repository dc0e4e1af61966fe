"""How deglare's own instances are recognised. Imports no DICOM library.

Archives keep these marks for good, so they must never change.
"""

from deglare.pipelines.options import Output, Preset

MANUFACTURER = "deglare"


def is_own_output(manufacturer: str | None) -> bool:
    """Tell from its Manufacturer (0008,0070) whether deglare wrote an instance."""
    return (manufacturer or "").strip() == MANUFACTURER


def protocol_name(preset: Preset, output: Output) -> str:
    """Return the Protocol Name (0018,1030) of a derived series."""
    return f"{MANUFACTURER} {preset} {output}"
