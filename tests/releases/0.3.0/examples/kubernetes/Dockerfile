# The image for job.yaml: Ray, peerjury and your study. Keep keys out of ./study.
FROM rayproject/ray:2.61.0-py312
COPY dist/peerjury-0.3.0-py3-none-any.whl /tmp/
RUN pip install --no-cache-dir '/tmp/peerjury-0.3.0-py3-none-any.whl[s3]'
COPY study /study
