"""What lies beyond every framework: Ray, the ranks, the GPU, weights and the inference engine.

It also runs each training job in a process of its own, and watches the model there.
`docs/checks.md` lists the stand-ins.
"""
