"""Sends made-up reviews to Kafka: like the reference, then a harmless shift, and then a harmful one."""

import argparse
import itertools
import json
import time
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import TopicAlreadyExistsError

from adapters.demo.reviews import reviews

OPENING = ["novels"] * 60 + ["films"] * 60  # a batch of each is a second's worth
BATCH = 10

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("broker")
parser.add_argument("topic")
parser.add_argument("--pause", type=float, default=1.0, help="seconds between batches of ten")
parser.add_argument("--batches", type=int, help="by default, it never stops")
arguments = parser.parse_args()

with KafkaAdminClient(bootstrap_servers=arguments.broker) as admin, suppress(TopicAlreadyExistsError):
    admin.create_topics({arguments.topic: {"num_partitions": 1, "replication_factor": 1}})

with closing(KafkaProducer(bootstrap_servers=arguments.broker)) as producer:
    products = itertools.chain(OPENING, itertools.repeat("cameras"))
    for seed, product in enumerate(itertools.islice(products, arguments.batches), start=1000):
        for review in reviews(product, BATCH, seed):
            producer.send(arguments.topic, json.dumps({"text": review.text}).encode())
        time.sleep(arguments.pause)
    producer.flush()
