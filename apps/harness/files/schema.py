"""The shapes that pi demands of its files. A test holds them against the schema that pi ships."""

from typing import Any

from apps.harness.shapes import (
    BOOLEAN,
    COUNT,
    NAME,
    NULL,
    NUMBER,
    POSITIVE,
    TEXT,
    THINKING,
    THINKING_LEVELS,
    Nullable,
    either,
    one_of,
)

PRICES = ("input", "output", "cacheRead", "cacheWrite")

_RATES = {f"{price}!": NUMBER for price in PRICES}
_EXTRA_RATES = {"imageOutput": NUMBER, "tiers": [{"inputTokensAbove!": NUMBER, **_RATES}]}
_COST = _RATES | _EXTRA_RATES
_SWITCHES = """
    allowEmptySignature forceAdaptiveThinking requiresAssistantAfterToolResult
    requiresNonNullAssistantContent requiresReasoningContentOnAssistantMessages
    requiresThinkingAsText requiresToolResultName requiresToolsWithToolHistory
    sendImageOptInHeader sendSessionAffinityHeaders supportsAdditionalTools
    supportsCacheControlOnTools supportsDeveloperRole supportsEagerToolInputStreaming
    supportsExplicitPromptCacheMode supportsFinishReason supportsLongCacheRetention
    supportsMaxOutputTokens supportsMessageThreads supportsMidConvoEffort
    supportsMidConvoSystemMessages supportsMidConvoToolAdditions supportsMidConvoToolChanges
    supportsOpenAIGrammarTools supportsReasoningEffort supportsReasoningReplay supportsStore
    supportsStrictMode supportsStrictTools supportsTemperature supportsThinkingTokenBudget
    supportsToolSearch supportsUsageInStreaming zaiToolStream
"""
_THINKING_FORMATS = """
    openai openrouter deepseek ant-ling together baseten zai qwen chat-template
    qwen-chat-template string-thinking
"""
_TEXT_OR_NULL = either("text or null", TEXT, NULL)
_TEXT_OR_NUMBER = either("text or a number", TEXT, NUMBER)
_VARIABLE = {
    "$var!": one_of("thinking.enabled", "thinking.effort", "thinking.budget"),
    "omitWhenOff": BOOLEAN,
}
_TEMPLATE = {"*": either("a plain value or a $var", _TEXT_OR_NULL, NUMBER, BOOLEAN, _VARIABLE)}
_PERCENTILES = either(
    "a number or percentiles", NUMBER, dict.fromkeys(("p50", "p75", "p90", "p99"), NUMBER)
)
_OPENROUTER = {
    **dict.fromkeys(
        ("allow_fallbacks", "require_parameters", "zdr", "enforce_distillable_text"), BOOLEAN
    ),
    **{key: [TEXT] for key in ("order", "only", "ignore", "quantizations")},
    "data_collection": one_of("deny", "allow"),
    "sort": either("text or {by, partition}", TEXT, {"by": TEXT, "partition": _TEXT_OR_NULL}),
    "max_price": dict.fromkeys(
        ("prompt", "completion", "image", "audio", "request"), _TEXT_OR_NUMBER
    ),
    "preferred_min_throughput": _PERCENTILES,
    "preferred_max_latency": _PERCENTILES,
}
_COMPAT = {
    **dict.fromkeys(_SWITCHES.split(), BOOLEAN),
    "allowedFallbackModels": [{"provider!": NAME, "model!": NAME, "cost!": _COST}],
    "cacheControlFormat": one_of("anthropic"),
    "chatTemplateArgs": _TEMPLATE,
    "chatTemplateKwargs": _TEMPLATE,
    "imageInput": one_of("assets", "images", "state-image-urls"),
    "maxTokensField": one_of("max_completion_tokens", "max_tokens"),
    "openRouterRouting": _OPENROUTER,
    "promptCacheKeyMode": one_of("auto", "enabled", "disabled"),
    "sessionAffinityFormat": one_of("openai", "openai-nosession", "openrouter"),
    "thinkingFormat": one_of(*_THINKING_FORMATS.split()),
    "thinkingTokenBudgetField": one_of(
        "thinking_token_budget", "thinking_budget", "thinking_budget_tokens"
    ),
    "vercelGatewayRouting": {"only": [TEXT], "order": [TEXT]},
    "vllmPriority": NUMBER,
}
_SHARED = {"name": NAME, "headers": {"*": TEXT}, "compat": _COMPAT}
_ENDPOINT = {"api": NAME, "baseUrl": NAME}
_RESIZE = dict.fromkeys(("maxWidth", "maxHeight", "maxBytes", "jpegQuality"), COUNT)
_TRAITS = {
    **_SHARED,
    "reasoning": BOOLEAN,
    "thinkingLevelMap": dict.fromkeys(THINKING_LEVELS, _TEXT_OR_NULL),
    "input": [one_of("text", "image")],
    "inputLimits": {
        "maxRequestBytes": COUNT,
        "images": {"resize": _RESIZE, "maxPerMessage": COUNT, "maxPerRequest": COUNT},
    },
    "promptCache": {"short": POSITIVE, "long": POSITIVE},
    "contextWindow": POSITIVE,
    "maxTokens": POSITIVE,
    "samplingParams": {},
    "samplingParamsByThinkingLevel": {level: {} for level in THINKING_LEVELS},
}
_PROVIDER = {
    **_SHARED,
    **_ENDPOINT,
    "apiKey": NAME,
    "oauth": one_of("radius"),
    "authHeader": BOOLEAN,
    "models": [{"id!": NAME, **_TRAITS, **_ENDPOINT, "cost": _COST}],
    "modelOverrides": {"*": {**_TRAITS, "cost": dict.fromkeys(PRICES, NUMBER) | _EXTRA_RATES}},
}
_CREDENTIAL = either(
    '{"type": "api_key", "key": …} or an OAuth login with access, refresh and expires',
    {"type!": one_of("api_key"), "key": TEXT, "env": {"*": TEXT}},
    {"type!": one_of("oauth"), "access!": TEXT, "refresh!": TEXT, "expires!": NUMBER},
)

MODELS, AUTH, SETTINGS = "models.json", "auth.json", "settings.json"
SHAPES: dict[str, Any] = {
    MODELS: {"$schema": TEXT, "providers!": {"*": _PROVIDER}},
    AUTH: {"*": _CREDENTIAL},
    SETTINGS: {
        "defaultProvider": Nullable(TEXT),
        "defaultModel": Nullable(TEXT),
        "defaultThinkingLevel": Nullable(THINKING),
        "modelThinkingLevels": Nullable({"*": THINKING}),
        "enabledModels": Nullable([TEXT]),
        "sessionDir": Nullable(TEXT),
        "packages": Nullable([either("a source, or an object with one", TEXT, {"source!": TEXT})]),
    },
}
