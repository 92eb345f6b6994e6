from topicflow.cli import main

main()
