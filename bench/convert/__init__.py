"""`mxkit quantize` on whole models: time, memory, and the change in predictions."""
