FROM python:3.14-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY plate_locator plate_locator
COPY app app
RUN mkdir data && python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir ".[calibrate]" && /opt/venv/bin/pip uninstall -y pip

FROM python:3.14-slim
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=10001:10001 /src/data /data
# Listening on every address is refused until PLATE_LOCATOR_API_KEYS is set.
ENV PATH=/opt/venv/bin:$PATH PLATE_LOCATOR_HOST=0.0.0.0 PLATE_LOCATOR_PORT=8000 PLATE_LOCATOR_DATA=/data
# Calibration's report needs a folder for a font list, and the rest may be read-only.
ENV MPLCONFIGDIR=/data/matplotlib
VOLUME /data
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['PLATE_LOCATOR_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["plate-locator"]
CMD ["serve"]
