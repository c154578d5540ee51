"""Draw the pictures of concepts.md. Usage: python docs/images/draw.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

HERE = Path(__file__).parent
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#888888"


def hazard_and_risk():
    years = np.arange(1, 21)
    figure = Figure((7.5, 2.8), layout="constrained")
    hazards, risks = figure.subplots(1, 2)
    event_free = 0.9 ** (years - 1)
    for name, hazard, colour in (("Death", 0.08, ORANGE), ("Dementia", 0.02, BLUE)):
        hazards.plot(years, np.full(20, 100 * hazard), color=colour, label=name)
        risks.plot([0, *years], [0, *100 * np.cumsum(hazard * event_free)], color=colour)
    risks.plot([0, *years], [100, *90 * event_free], color=GREY, ls="--", label="No event yet")
    hazards.set(title="Hazard", xlabel="Year", ylabel="% of the event-free", ylim=(0, 12))
    risks.set(title="Risk", xlabel="Year", ylabel="% of everyone", ylim=(0, 100))
    for axes in (hazards, risks):
        axes.set_xticks(range(0, 21, 5))
        axes.legend(frameon=False, ncols=2)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def landmark():
    figure = Figure((7.5, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 0.9, 1.7], [128, 133, 141], "o-", color=BLUE, label="Visits that are used")
    axes.plot([3, 4.4], [139, 150], "o", color=GREY, mfc="white", label="Visits not yet known")
    axes.axvline(2, color="black")
    axes.axvspan(2, 7, color=ORANGE, alpha=0.1, label="The five years that are predicted")
    axes.set_xticks([0, 2, 7], ["Entry", "Landmark\n(year 2)", "Horizon\n(year 7)"])
    axes.set(ylabel="Blood pressure", ylim=(115, 155))
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(0.95, 0))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    for draw in (hazard_and_risk, landmark):
        draw().savefig(HERE / f"{draw.__name__}.png", dpi=110)
