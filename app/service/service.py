"""The parts that the routes share."""

from deglare.app.service.admission import Admission
from deglare.app.service.engine import Engine
from deglare.app.service.health import Health
from deglare.app.service.metrics import Metrics
from deglare.app.settings import Settings
from deglare.pipelines.devices import Choice


class Service:
    def __init__(self, settings: Settings, choice: Choice) -> None:
        self.settings = settings
        self.choice = choice
        self.admission = Admission(settings)
        self.health = Health(stall_timeout=settings.stall_timeout)
        self.metrics = Metrics(admission=self.admission, health=self.health, device=choice.device)
        self.engine = Engine(
            settings, device=choice.device, health=self.health, metrics=self.metrics
        )
