# From the repository's root: docker build -f deploy/Dockerfile -t bitcohort .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked && mkdir /state

# The C library and the public CA certificates, with no shell or package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/bitcohort /usr/local/bin/bitcohort
# For a history in a folder, mount a volume here that outlasts the container.
COPY --from=build --chown=65532:65532 /state /var/lib/bitcohort
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/bitcohort"]
CMD ["schedule", "/etc/bitcohort"]
