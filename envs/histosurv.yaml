# The whole tool: micromamba create -f envs/histosurv.yaml
name: histosurv
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - ..
