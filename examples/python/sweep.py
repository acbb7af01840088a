"""Looks for a good learning rate and temperature with Optuna:  python sweep.py CONFIG [TRIALS]"""

import sys

import optuna

import sslrun


def objective(trial: optuna.Trial) -> float:
    settings = {
        "optimizer.lr": trial.suggest_float("lr", 1e-4, 1e-2, log=True),
        "method.temperature": trial.suggest_float("temperature", 0.05, 0.5, log=True),
    }
    result = sslrun.train(sys.argv[1], set=settings, out=f"runs/sweep/{trial.number}", overwrite=True, quiet=True)
    return result.metrics["knn/top1"]


study = optuna.create_study(direction="maximize")
# A trial that diverges is only a bad one, but a refusal ends the sweep.
study.optimize(objective, n_trials=int(sys.argv[2]) if len(sys.argv) > 2 else 20, catch=[sslrun.Failed])
print("best:", study.best_params, study.best_value)
