import { MockLanguageModelV3 } from 'ai/test';

/** A model of the `ai` package that makes each call of `[toolName, input]` in turn, and then stops. */
export function scriptedModel(calls) {
  const left = [...calls];
  return new MockLanguageModelV3({
    async doGenerate() {
      const [toolName, input] = left.shift() ?? [];
      const part = toolName
        ? {
            type: 'tool-call',
            toolCallId: `call-${left.length}`,
            toolName,
            input: JSON.stringify(input),
          }
        : { type: 'text', text: 'Done.' };
      const finishReason = { unified: toolName ? 'tool-calls' : 'stop' };
      return {
        content: [part],
        finishReason,
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}
