"""What a step handler pays before its first task, beside what any function that calls AWS must pay."""

import os
import statistics
import subprocess
import sys

from skymarshal_cli.local.emulator import Endpoint

RUNS = 15
TARGET = 1.5

FLOOR = "import boto3; boto3.client('dynamodb')"
IMPORT = "import skymarshal_lambdas.steps"
# Importing the handler defers boto3 and the workflow, so this is the fairer figure for a cold start.
READY = f"{IMPORT}; from skymarshal import aws; from skymarshal.disruption import flow; flow.workflow()"
READY += "; aws.client('dynamodb')"
HEAVY = ("boto3", "botocore", "aws_cdk", "jsii", "numpy")


def milliseconds(code):
    timed = f"import time; start = time.process_time(); {code}; print(time.process_time() - start)"
    return 1000 * float(python("-c", timed).stdout)


def python(*arguments):
    environment = {"PATH": os.environ["PATH"], "AWS_LAMBDA_FUNCTION_NAME": "steps", **Endpoint(9).environment}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)


def heavy_imports_of_help():
    trace = python("-X", "importtime", "-c", "from skymarshal_cli.main import main; main()", "--help").stderr
    return sorted({line.rpartition("|")[2].strip() for line in trace.splitlines()} & set(HEAVY))


def main():
    rounds = [[milliseconds(code) for code in (FLOOR, IMPORT, READY)] for _ in range(RUNS + 1)][1:]
    floor, imported, ready = map(statistics.median, zip(*rounds, strict=True))
    print(f"CPU time in a new process, median of {RUNS}")
    print(f"  import boto3 and make one client      {floor:5.0f} ms")
    print(f"  import the step handler               {imported:5.0f} ms  {imported / floor:.2f}x  (target {TARGET}x)")
    print(f"  that, the workflow and its client     {ready:5.0f} ms  {ready / floor:.2f}x")
    heavy = heavy_imports_of_help()
    print(f"skymarshal --help imports {', '.join(heavy) or 'none of ' + ', '.join(HEAVY)}")
    return int(imported > TARGET * floor or bool(heavy))


if __name__ == "__main__":
    sys.exit(main())
