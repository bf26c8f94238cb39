# The proxy's image. Build it in a folder that holds the package's tarball, as `headroom init`
# leaves one and `npm pack` makes one.
FROM node:24-slim AS install
WORKDIR /app
COPY kube-headroom-*.tgz ./package.tgz
# The proxy never loads wrangler, which is most of the package's weight.
RUN tar --strip-components=1 -xzf package.tgz && cp package.json whole.json \
  && npm pkg delete dependencies.wrangler devDependencies scripts \
  && npm install --ignore-scripts --no-audit --no-fund \
  && mv whole.json package.json && rm package.tgz

FROM node:24-slim
COPY --from=install /app /app
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["node", "/app/bin/headroom.js"]
CMD ["proxy", "--help"]
