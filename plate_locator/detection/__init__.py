"""Finding plates. `method.py` runs the seven steps, and each has a file.

1. `octaves.py`    the image at several sizes, which `atlas.py` packs together
2. `bands.py`      the difference-of-Gaussian (DoG) filter bank
3. `heatmap.py`    the plate heatmap; `rois.py` selects regions that may hold small plates
4. `fitness.py`    the fitness of any rectangle, in constant time
5. `subswarms.py`  crowding k-means splits the swarm
6. `swarm.py`      each subswarm's particle swarm optimisation (PSO)
7. `verifier.py`   scores each candidate and regresses its corners

`paper.py` is the variant that was published.
"""
