"""An engine that lists the jobs it runs."""

import cqnn


class RecordingEngine(cqnn.NativeEngine):
    def __init__(self):
        super().__init__()
        self.jobs = []

    def run(self, kind, *arguments):
        self.jobs.append(kind.name)
        return super().run(kind, *arguments)
