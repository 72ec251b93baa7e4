# One image for `release` and `serve`. Build it from the top of this repository:
#   docker build -f examples/Dockerfile -t recproof .
# docs/deploying.md says how to run it, and what was not tried.
FROM python:3.13-slim

ARG EXTRAS=serve,sql,bucket
COPY pyproject.toml README.md LICENSE /tmp/recproof/
COPY src /tmp/recproof/src
RUN pip install --no-cache-dir "/tmp/recproof[${EXTRAS}]" && rm -r /tmp/recproof

RUN useradd --uid 1000 --create-home recproof && install -d -o recproof /shop
USER recproof
# Mount the folder with recproof.toml and the store here.
WORKDIR /shop
# Compiled kernels are kept on the volume, so only the first start waits for them.
ENV NUMBA_CACHE_DIR=/shop/.numba

EXPOSE 8000
ENTRYPOINT ["recproof"]
# This address needs RECPROOF_TOKEN in the environment.
CMD ["serve", "store", "--host", "0.0.0.0"]
