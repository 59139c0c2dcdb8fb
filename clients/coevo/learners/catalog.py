"""The one table of the loop's learners."""

from coevo.learners.base import LearnerSettings
from coevo.learners.elitist.settings import ElitistSettings
from coevo.learners.generalist.settings import GeneralistSettings
from coevo.learners.ppo.settings import SharedPpoSettings
from coevo.learners.remote import RemoteSettings

LEARNERS: dict[str, type[LearnerSettings]] = {
    kind.name: kind for kind in (ElitistSettings, SharedPpoSettings, GeneralistSettings, RemoteSettings)
}
