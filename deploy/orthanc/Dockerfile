# Orthanc for the compose profile `pacs`.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends orthanc \
    && rm -rf /var/lib/apt/lists/*
COPY --chown=orthanc orthanc.json /etc/deglare/orthanc.json
USER orthanc
EXPOSE 4242 8042
# Orthanc would accept an empty password.
CMD ["sh", "-c", ": ${DEGLARE_ORTHANC_PASSWORD:?must be set}; exec /usr/sbin/Orthanc /etc/deglare/orthanc.json"]
