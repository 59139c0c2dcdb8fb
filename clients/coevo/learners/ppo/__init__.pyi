from .algorithm import Ppo as Ppo
from .settings import PpoSettings as PpoSettings
