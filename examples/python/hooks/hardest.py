import csv
import heapq

import sslrun


class Hardest(sslrun.Hook, outputs=["hardest.csv"]):
    """Writes down the images with the highest loss, as a callback with a state_dict would."""

    indices: sslrun.Tensors = sslrun.option("samples.index", "The images of the batch.")
    losses: sslrun.Tensors = sslrun.option("samples.loss", "Their losses.")
    count: int = sslrun.option(10, "How many are kept.", min=1)
    worst: dict[int, float] = sslrun.saved({})

    def on_loss(self, run: sslrun.Run) -> None:
        self.worst.update(zip(self.indices.one().tolist(), self.losses.one().tolist(), strict=True))
        self.worst = dict(heapq.nlargest(self.count, self.worst.items(), key=lambda pair: pair[1]))

    def on_end(self, run: sslrun.Run) -> None:
        with (run.out_dir / "hardest.csv").open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
            rows = [(self.host.sample_name(index), loss) for index, loss in self.worst.items()]
            csv.writer(file).writerows([("image", "loss"), *rows])
        self.host.add_result("hardest.csv")
