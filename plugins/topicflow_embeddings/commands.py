"""The `download-models` command."""

from pathlib import Path

import click

import topicflow as tf
from topicflow_embeddings.reranking import RerankedIndex
from topicflow_embeddings.vectors import Embeddings


@click.command("download-models")
@click.argument("directory", type=click.Path(path_type=Path))
def download_models(directory: Path) -> None:
    """Download the models that a result needs for new text and queries."""
    workflow = tf.load(directory).workflow
    models = [workflow[step].encoder.model for step in workflow.find_steps(Embeddings)]
    models += [workflow[step].model for step in workflow.find_steps(RerankedIndex)]
    if not models:
        raise tf.UserError(f"the result in {directory} uses no embedding or reranking model")
    for model in models:
        model.download()
        click.echo(f"{model.format_summary()!a} is on this machine.")
