// Moorage from Go, with generated types: add a node and a gang of two pods, and print their binds.
//
//	moorage serve --kafka localhost:9092 --db example.db --pool example &
//	buf generate && go run . -kafka localhost:9092
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "moorage-example/gen/moorage/v1"
)

func main() {
	hosts := flag.String("kafka", "localhost:9092", "Kafka's bootstrap servers")
	pool := flag.String("pool", "example", "the cluster")
	flag.Parse()

	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(*hosts, ",")...),
		kgo.DefaultProduceTopic("moorage."+*pool+".events"),
		// Stop rather than skip decisions that have expired.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Without this, a failover shows decisions twice.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// Fix the place to read from before anything is sent. "The end", without a number, is looked
	// up in the background, and a bind that is made meanwhile would be missed.
	decisions := "moorage." + *pool + ".decisions"
	start := kgo.NoResetOffset().At(endOffset(ctx, client, decisions))
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{decisions: {0: start}})

	send := func(key string, event proto.Message) {
		value, err := protojson.Marshal(event)
		check(err)
		check(client.ProduceSync(ctx, &kgo.Record{Key: []byte(key), Value: value}).FirstErr())
	}
	send("Node/n1", &pb.NodeEvent{Type: "ADDED", Object: &pb.Node{
		Kind:     "Node",
		Metadata: &pb.Metadata{Name: "n1"},
		Status:   &pb.NodeStatus{Allocatable: cpu("4")},
	}})
	send("PodGroup/default/train", &pb.PodGroupEvent{Type: "ADDED", Object: &pb.PodGroup{
		Kind:     "PodGroup",
		Metadata: &pb.Metadata{Name: "train"},
		Spec:     &pb.PodGroupSpec{MinMember: proto.Int32(2)},
	}})
	waiting := map[string]bool{}
	for _, name := range []string{"train-0", "train-1"} {
		// Each attempt needs a uid of its own, which also tells its decisions from any others.
		uid := rand.Text()
		waiting[uid] = true
		gang := map[string]string{"scheduling.x-k8s.io/pod-group": "train"}
		send("Pod/default/"+name, &pb.PodEvent{Type: "ADDED", Object: &pb.Pod{
			Kind:     "Pod",
			Metadata: &pb.Metadata{Name: name, Uid: uid, Labels: gang},
			Spec:     &pb.PodSpec{Resources: &pb.Resources{Requests: cpu("1500m")}},
		}})
	}

	// Later releases may add fields and types of decision.
	lenient := protojson.UnmarshalOptions{DiscardUnknown: true}
	for len(waiting) > 0 {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			var decision pb.Decision
			check(lenient.Unmarshal(record.Value, &decision))
			if decision.Type == "bind" && waiting[decision.Uid] {
				fmt.Printf("%d: start %s on %s\n", decision.Seq, decision.Pod, decision.Node)
				delete(waiting, decision.Uid)
			}
		}
	}
}

func endOffset(ctx context.Context, client *kgo.Client, topic string) int64 {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = -1 // the latest
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1 // read_committed
	request.Topics = []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(ctx, client)
	check(err)
	answer := response.Topics[0].Partitions[0]
	check(kerr.ErrorForCode(answer.ErrorCode))
	return answer.Offset
}

func cpu(quantity string) map[string]*structpb.Value {
	return map[string]*structpb.Value{"cpu": structpb.NewStringValue(quantity)}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
