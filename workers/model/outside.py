"""All that steps reach beyond the run. The test kit puts a stand-in here."""

from collections.abc import Mapping

from contracts.model import EmbeddingModel, LanguageModel
from contracts.records import TurnInfo

Response = tuple[int, Mapping[str, str], bytes]  # The status, the headers and the body.


class Outside:
    skips_timers = False

    def language_model(self, model: LanguageModel, turn: TurnInfo, name: str) -> LanguageModel:
        return model

    def embedding_model(self, model: EmbeddingModel) -> EmbeddingModel:
        return model

    async def send(
        self, turn: TurnInfo, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Response:
        """Raises `Failure` if no reply comes."""
        from workers.model.providers import direct

        return await direct.send(method, url, headers, body)
