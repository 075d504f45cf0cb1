"""Chat Completions as servers other than OpenAI's speak it."""

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile

CHAT_PROFILE = OpenAIModelProfile(
    json_schema_transformer=None,
    # Some repeat the running totals in every chunk of a stream, which must not be summed.
    openai_chat_streaming_repeats_usage_totals=True,
)


class ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Accept a reply that lacks its bookkeeping fields, and Mistral's word for a full context."""
        reply = response.model_dump(warnings=False)
        reply |= {"id": reply["id"] or "", "model": reply["model"] or "", "object": "chat.completion"}
        for index, choice in enumerate(reply["choices"]):
            choice["index"] = index
            choice["message"]["role"] = "assistant"
            if choice["finish_reason"] == "model_length":
                choice["finish_reason"] = "length"
        if usage := reply["usage"]:
            usage["total_tokens"] = (usage["prompt_tokens"] or 0) + (usage["completion_tokens"] or 0)
        return LenientChatCompletion.model_validate(reply)
