ln -s "$GEM5_ROOT" ~/my-gem5
seqct fuzz --design baseline --suite v1 --cpu x86-64 --cases 2000 --seed 1 --out campaign
findings=(campaign/findings/*)
cp -r "${findings[0]}" FINDING
