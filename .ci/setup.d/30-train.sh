# torch comes first, and by its exact version: left to the extra, pip takes a CUDA build of several GB.
scripts/setup-and-run python -m pip install --quiet torch==2.13.0
scripts/setup-and-run python -m pip install --quiet --editable '.[train,wandb]'
