"""The settings that change where and how fast a run goes, and not what it computes."""

INCIDENTAL = (
    *("sampler.batch_tokens", "train.batch_tokens"),
    *("model.gpus", "teacher.gpus", "writer.gpus", "sampler.gpus"),
    *("sampler.vllm", "sampler.url", "sampler.timeout"),
    *("writer.url", "writer.key_variable", "writer.timeout", "writer.retries", "writer.concurrency"),
)
