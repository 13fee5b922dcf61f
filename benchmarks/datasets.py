"""Real data for the regression benchmark, from statsmodels and vega_datasets, whose pages credit each source.

The list was fixed before the regressor was written, and the regressor is not tuned on it.
"""

import numpy as np
import pandas as pd
from statsmodels.datasets import anes96, co2, elec_equip, elnino, engel, grunfeld, star98, sunspots
from vega_datasets import local_data


def _arrays(frame: pd.DataFrame, target: str, inputs: list[str]) -> tuple[np.ndarray, np.ndarray]:
    complete = frame[[*inputs, target]].dropna()
    return complete[inputs].to_numpy(float), complete[target].to_numpy(float)


def _series(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced values against their position, less the missing ones."""
    return _arrays(pd.DataFrame({"time": range(len(values)), "value": values.to_numpy()}), "value", ["time"])


def tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    cars = local_data.cars()
    cars["Year"] = cars["Year"].dt.year
    car_inputs = ["Cylinders", "Displacement", "Horsepower", "Weight_in_lbs", "Acceleration", "Year"]
    schools = star98.load_pandas()
    schools.data["share"] = schools.data["NABOVE"] / (schools.data["NABOVE"] + schools.data["NBELOW"])
    voters = ["popul", "TVnews", "selfLR", "ClinLR", "DoleLR", "age", "educ", "income"]
    return {
        "cars": _arrays(cars, "Miles_per_Gallon", car_inputs),
        "star98": _arrays(schools.data, "share", list(schools.exog.columns)),
        "engel": _arrays(engel.load_pandas().data, "foodexp", ["income"]),
        "grunfeld": _arrays(grunfeld.load_pandas().data, "invest", ["value", "capital", "year"]),
        "anes96": _arrays(anes96.load_pandas().data, "PID", voters),
    }


def series() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    return {
        "co2": _series(co2.load_pandas().data["co2"]),
        "sunspots": _series(sunspots.load_pandas().data["SUNACTIVITY"]),
        "elec_equip": _series(elec_equip.load_pandas().data.iloc[:, 0]),
        "elnino": _series(elnino.load_pandas().data.set_index("YEAR").stack()),
        "seattle": _series(local_data.seattle_weather()["temp_max"]),
    }
