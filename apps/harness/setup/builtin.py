"""The providers that pi knows by itself. A test holds the table against the installed pi."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

COMPLETIONS = "openai-completions"
RESPONSES = "openai-responses"
ANTHROPIC = "anthropic-messages"
GOOGLE = "google-generative-ai"
STYLES = (COMPLETIONS, RESPONSES, ANTHROPIC, GOOGLE)
APIS = (
    *STYLES,
    "azure-openai-responses",
    "bedrock-converse-stream",
    "google-vertex",
    "mistral-conversations",
    "openai-codex-responses",
    "pi-messages",
)


class Builtin(NamedTuple):
    """A provider with no `api` here is one that only pi knows how to call."""

    variable: str = ""
    api: str = ""
    base_url: str = ""


PROVIDERS = {
    "amazon-bedrock": Builtin(),
    "ant-ling": Builtin("ANT_LING_API_KEY", COMPLETIONS, "https://api.ant-ling.com/v1"),
    "anthropic": Builtin("ANTHROPIC_API_KEY", ANTHROPIC, "https://api.anthropic.com"),
    "azure": Builtin("AZURE_OPENAI_API_KEY"),
    "baseten": Builtin("BASETEN_API_KEY", COMPLETIONS, "https://inference.baseten.co/v1"),
    "cerebras": Builtin("CEREBRAS_API_KEY", COMPLETIONS, "https://api.cerebras.ai/v1"),
    "cloudflare-ai-gateway": Builtin("CLOUDFLARE_API_KEY"),
    "cloudflare-workers-ai": Builtin("CLOUDFLARE_API_KEY"),
    "deepseek": Builtin("DEEPSEEK_API_KEY", COMPLETIONS, "https://api.deepseek.com"),
    "fireworks": Builtin("FIREWORKS_API_KEY"),
    "github-copilot": Builtin("COPILOT_GITHUB_TOKEN"),
    "google": Builtin("GEMINI_API_KEY", GOOGLE, "https://generativelanguage.googleapis.com/v1beta"),
    "google-ai-ultra": Builtin(),
    "google-vertex": Builtin(),
    "groq": Builtin("GROQ_API_KEY", COMPLETIONS, "https://api.groq.com/openai/v1"),
    "huggingface": Builtin("HF_TOKEN", COMPLETIONS, "https://router.huggingface.co/v1"),
    "kimi-coding": Builtin("KIMI_API_KEY", COMPLETIONS, "https://api.kimi.com/coding/v1"),
    "meta": Builtin("META_API_KEY", RESPONSES, "https://api.meta.ai/v1"),
    "minimax": Builtin("MINIMAX_API_KEY", ANTHROPIC, "https://api.minimax.io/anthropic"),
    "minimax-cn": Builtin("MINIMAX_CN_API_KEY", ANTHROPIC, "https://api.minimaxi.com/anthropic"),
    "mistral": Builtin("MISTRAL_API_KEY"),
    "moonshotai": Builtin("MOONSHOT_API_KEY", COMPLETIONS, "https://api.moonshot.ai/v1"),
    "moonshotai-cn": Builtin("MOONSHOT_API_KEY", COMPLETIONS, "https://api.moonshot.cn/v1"),
    "nvidia": Builtin("NVIDIA_API_KEY", COMPLETIONS, "https://integrate.api.nvidia.com/v1"),
    "openai": Builtin("OPENAI_API_KEY", RESPONSES, "https://api.openai.com/v1"),
    "openai-codex": Builtin(),
    "opencode": Builtin("OPENCODE_API_KEY"),
    "opencode-go": Builtin("OPENCODE_API_KEY"),
    "openrouter": Builtin("OPENROUTER_API_KEY", COMPLETIONS, "https://openrouter.ai/api/v1"),
    "qwen-token-plan": Builtin("QWEN_TOKEN_PLAN_TEAM_API_KEY"),
    "qwen-token-plan-cn": Builtin("QWEN_TOKEN_PLAN_TEAM_CN_API_KEY"),
    "qwen-token-plan-individual": Builtin("QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY"),
    "qwen-token-plan-individual-cn": Builtin("QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY"),
    "radius": Builtin("RADIUS_API_KEY"),
    "together": Builtin("TOGETHER_API_KEY", COMPLETIONS, "https://api.together.ai/v1"),
    "typesafe": Builtin("TYPESAFE_API_KEY"),
    "vercel-ai-gateway": Builtin("AI_GATEWAY_API_KEY", ANTHROPIC, "https://ai-gateway.vercel.sh"),
    "xai": Builtin("XAI_API_KEY", RESPONSES, "https://api.x.ai/v1"),
    "xiaomi": Builtin("XIAOMI_API_KEY", COMPLETIONS, "https://api.xiaomimimo.com/v1"),
    "xiaomi-token-plan-ams": Builtin("XIAOMI_TOKEN_PLAN_AMS_API_KEY"),
    "xiaomi-token-plan-cn": Builtin("XIAOMI_TOKEN_PLAN_CN_API_KEY"),
    "xiaomi-token-plan-sgp": Builtin("XIAOMI_TOKEN_PLAN_SGP_API_KEY"),
    "zai": Builtin("ZAI_API_KEY", COMPLETIONS, "https://api.z.ai/api/coding/paas/v4"),
    "zai-coding-cn": Builtin("ZAI_CODING_CN_API_KEY"),
}

#: Variables that pi also takes as a sign that a provider can be used.
OTHER_VARIABLES = {
    "amazon-bedrock": ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK"),
    "anthropic": ("ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FEDERATION_RULE_ID"),
    "google-vertex": ("GOOGLE_CLOUD_API_KEY", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"),
}


def known_models(provider: str) -> set[str] | None:
    """The models that the pi on PATH ships for `provider`, or None where that can't be told."""
    if provider not in PROVIDERS or not (program := shutil.which("pi")):
        return None
    listing = f"node_modules/@earendil-works/pi-ai/dist/providers/data/{provider}.json"
    for folder in Path(program).resolve().parents:
        with suppress(OSError, ValueError, AttributeError, KeyError, TypeError):
            by_api = json.loads((folder / listing).read_bytes())
            return {model["id"] for models in by_api.values() for model in models.values()}
    return None
