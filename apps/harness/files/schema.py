"""What pi demands of its files. A test holds these types against the schema that pi ships."""

from typing import Annotated, Literal, Required

from msgspec import Meta, Struct

from apps.harness.files.validation import (
    THINKING_LEVELS,
    Count,
    Name,
    Number,
    Object,
    Positive,
    ThinkingLevel,
    list_of,
    map_of,
    record,
)

MODELS, AUTH, SETTINGS = "models.json", "auth.json", "settings.json"
PRICES = ("input", "output", "cacheRead", "cacheWrite")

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
_RATES = dict.fromkeys(PRICES, Required[Number])
_EXTRA_RATES = {
    "imageOutput": Number,
    "tiers": list_of(record(inputTokensAbove=Required[Number], **_RATES)),
}
_Cost = record(**_RATES, **_EXTRA_RATES)
_VARIABLES = Literal["thinking.enabled", "thinking.effort", "thinking.budget"]
_Variable = record(**{"$var": Required[_VARIABLES]}, omitWhenOff=bool)
_Template = map_of(str | Number | bool | _Variable | None)
_Percentiles = Number | record(p50=Number, p75=Number, p90=Number, p99=Number)
_OpenRouter = record(
    **dict.fromkeys(
        ("allow_fallbacks", "require_parameters", "zdr", "enforce_distillable_text"), bool
    ),
    **dict.fromkeys(("order", "only", "ignore", "quantizations"), list[str]),
    data_collection=Literal["deny", "allow"],
    sort=str | record(by=str, partition=str | None),
    max_price=record(
        **dict.fromkeys(("prompt", "completion", "image", "audio", "request"), str | Number)
    ),
    preferred_min_throughput=_Percentiles,
    preferred_max_latency=_Percentiles,
)
_Compat = record(
    **dict.fromkeys(_SWITCHES.split(), bool),
    allowedFallbackModels=list_of(
        record(provider=Required[Name], model=Required[Name], cost=Required[_Cost])
    ),
    cacheControlFormat=Literal["anthropic"],
    chatTemplateArgs=_Template,
    chatTemplateKwargs=_Template,
    imageInput=Literal["assets", "images", "state-image-urls"],
    maxTokensField=Literal["max_completion_tokens", "max_tokens"],
    openRouterRouting=_OpenRouter,
    promptCacheKeyMode=Literal["auto", "enabled", "disabled"],
    sessionAffinityFormat=Literal["openai", "openai-nosession", "openrouter"],
    thinkingFormat=Literal[tuple(_THINKING_FORMATS.split())],
    thinkingTokenBudgetField=Literal[
        "thinking_token_budget", "thinking_budget", "thinking_budget_tokens"
    ],
    vercelGatewayRouting=record(only=list[str], order=list[str]),
    vllmPriority=Number,
)
_SHARED = {"name": Name, "headers": dict[str, str], "compat": _Compat}
_Resize = record(maxWidth=Count, maxHeight=Count, maxBytes=Count, jpegQuality=Count)
_TRAITS = _SHARED | {
    "reasoning": bool,
    "thinkingLevelMap": record(**dict.fromkeys(THINKING_LEVELS, str | None)),
    "input": list[Literal["text", "image"]],
    "inputLimits": record(
        maxRequestBytes=Count,
        images=record(resize=_Resize, maxPerMessage=Count, maxPerRequest=Count),
    ),
    "promptCache": record(short=Positive, long=Positive),
    "contextWindow": Positive,
    "maxTokens": Positive,
    "samplingParams": Object,
    "samplingParamsByThinkingLevel": record(**dict.fromkeys(THINKING_LEVELS, Object)),
}
_Override = record(**_TRAITS, cost=record(**dict.fromkeys(PRICES, Number), **_EXTRA_RATES))
_Provider = record(
    **_SHARED,
    **dict.fromkeys(("api", "baseUrl", "apiKey"), Name),
    oauth=Literal["radius"],
    authHeader=bool,
    models=list_of(record(id=Required[Name], **_TRAITS, api=Name, baseUrl=Name, cost=_Cost)),
    modelOverrides=map_of(_Override),
)


class _ApiKey(Struct, tag="api_key"):
    key: str = ""
    env: dict[str, str] = {}


class _Login(Struct, tag="oauth"):
    access: str
    refresh: str
    expires: Number


_CREDENTIAL = '{"type": "api_key", "key": …} or an OAuth login with access, refresh and expires'
#: The keys of settings.json that the harness edits.
EDITED_SETTINGS = {
    "defaultProvider": str | None,
    "defaultModel": str | None,
    "enabledModels": list[str] | None,
    "packages": list_of(str | record(source=Required[str])) | None,
}
TYPES = {
    MODELS: record(**{"$schema": str}, providers=Required[map_of(_Provider)]),
    AUTH: dict[str, Annotated[_ApiKey | _Login, Meta(description=_CREDENTIAL)]],
    SETTINGS: record(
        **EDITED_SETTINGS,
        defaultThinkingLevel=ThinkingLevel | None,
        modelThinkingLevels=dict[str, ThinkingLevel] | None,
        sessionDir=str | None,
    ),
}
