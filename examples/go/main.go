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

	"github.com/twmb/franz-go/pkg/kgo"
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
		kgo.ConsumeTopics("moorage."+*pool+".decisions"),
		// Without this, a failover shows decisions twice.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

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
		Spec:     &pb.PodGroupSpec{MinMember: 2},
	}})
	waiting := map[string]bool{}
	for _, name := range []string{"train-0", "train-1"} {
		// A new uid makes a new pod, and tells its decisions from those of an earlier run.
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

func cpu(quantity string) map[string]*structpb.Value {
	return map[string]*structpb.Value{"cpu": structpb.NewStringValue(quantity)}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
