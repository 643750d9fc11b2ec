# What lea brings to an image that may have none of it.
FROM node:24-trixie-slim
COPY gather.sh /
RUN sh /gather.sh
