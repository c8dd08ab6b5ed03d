from mirror_seg_ros.node import main

main()
