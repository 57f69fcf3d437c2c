"""Draw overfitting.png: one component fitted to two items, which only two users have both rated."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from outpredict_strategies.ppca import PpcaLS, PpcaMAP

USERS = 40
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"

rng = np.random.default_rng(0)
truth = rng.normal(size=(USERS, 1)) + rng.normal(0, 0.35, (USERS, 2))
truth[:2] = [[0.2, -0.3], [0.5, 1.2]]  # the two complete rows, placed to mislead
rated = np.arange(USERS)[:, None] % 2 == [0, 1]
rated[:2] = True
user, item = np.nonzero(rated)

fits = {
    "Least squares": PpcaLS(components=1, clip=False, iterations=2000),
    "With a penalty": PpcaMAP(components=1, clip=False, iterations=2000, penalty=0.5),
}
figure, panels = plt.subplots(1, 2, figsize=(8, 4.6), sharey=True, layout="constrained")
for panel, (name, strategy) in zip(panels, fits.items(), strict=True):
    model = strategy.fit_arrays(user, item, truth[rated])
    fitted = model.predict(*np.indices(truth.shape).reshape(2, -1)).reshape(truth.shape)
    error = np.sqrt(np.mean((fitted - truth)[~rated] ** 2))
    panel.scatter(*truth[2:].T, 18, GREY, label="truth, with one rating hidden")
    panel.scatter(*fitted.T, 14, BLUE, label="reconstruction")
    panel.scatter(*truth[:2].T, 70, ORANGE, marker="X", label="both ratings seen")
    panel.set(
        title=f"{name}: hidden RMSE {error:.2f}",
        xlabel="rating of item 1",
        xlim=(-4, 4),
        ylim=(-4, 4),
    )
    panel.spines[["top", "right"]].set_visible(False)
panels[0].set_ylabel("rating of item 2")
figure.legend(
    *panel.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
